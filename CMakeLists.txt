cmake_minimum_required(VERSION 3.18)
project(cgreap VERSION 0.3.0 DESCRIPTION "Gives a Slurm compute node back clean after every job" LANGUAGES CXX)

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 10)
    message(FATAL_ERROR "cgreap needs GCC 10 or later, and this is GCC ${CMAKE_CXX_COMPILER_VERSION}. "
                        "scripts/package rpm and scripts/package portable bring their own compiler.")
endif()

include(GNUInstallDirs)
option(BUILD_TESTING "Build the tests" ON)
option(CGREAP_PLUGIN "Build spank_cgreap.so, which needs Slurm's headers" ON)
option(CGREAP_STATIC "Link the companion statically, so that it needs no library" OFF)
option(CGREAP_LIBCGROUP "Ask libcgroup for the cgroup v1 hierarchies, if it is found" ON)
option(CGREAP_WERROR "Treat compiler warnings as errors" OFF)
option(CGREAP_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(CMAKE_UNITY_BUILD "Compile each layer in one piece, which takes a third of the time" ON)
set(SLURM_PREFIX "" CACHE PATH "Where Slurm is installed, if not in the system's prefix (such as /opt/slurm)")
set(CGREAP_PLUGIN_DIR "${CMAKE_INSTALL_LIBDIR}/cgreap" CACHE STRING "Where spank_cgreap.so is installed")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

# Designated initializers leave fields at their defaults on purpose.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-missing-field-initializers
                    -ffunction-sections -fdata-sections $<$<BOOL:${CGREAP_WERROR}>:-Werror>)
# When it optimizes, GCC 10 takes the value of a std::optional that was checked for an uninitialized one.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 11)
    add_compile_options(-Wno-maybe-uninitialized)
endif()
if(CGREAP_SANITIZE)
    add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
    add_link_options(-fsanitize=address,undefined)
else()
    # The companion must work when copied alone, and the plugin must not bring libstdc++ into srun.
    add_link_options(-static-libstdc++ -static-libgcc -Wl,--gc-sections -Wl,--as-needed)
endif()

get_filename_component(CGREAP_PLUGIN_PATH "${CGREAP_PLUGIN_DIR}/spank_cgreap.so" ABSOLUTE
                       BASE_DIR "${CMAKE_INSTALL_PREFIX}")

# Lets a target, and those that link it, include the headers of one folder. The top of the source is on no target's
# path, so an include that goes against the layers does not compile.
function(publish_headers target folder)
    set(include_dir "${PROJECT_BINARY_DIR}/include/${target}")
    get_filename_component(parent "${include_dir}/${folder}" DIRECTORY)
    file(MAKE_DIRECTORY "${parent}")
    file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${folder}" "${include_dir}/${folder}" SYMBOLIC)
    target_include_directories(${target} PUBLIC "${include_dir}")
endfunction()

add_subdirectory(common)
add_subdirectory(epilog)
add_subdirectory(packaging)
if(CGREAP_PLUGIN)
    add_subdirectory(plugin)
endif()
if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(tests)
endif()
