include_directories("${PROJECT_SOURCE_DIR}")

# What jobs and faults in the kernel and node tests are made of.
add_executable(workload tools/workload.cpp tools/fuse_stall.cpp)
target_link_libraries(workload PRIVATE cgreap_cgroup pthread rt ${CMAKE_DL_LIBS})

if(CGREAP_PLUGIN)
    add_executable(spank_host tools/spank_host.cpp)
    set_target_properties(spank_host PROPERTIES ENABLE_EXPORTS ON)
    target_include_directories(spank_host SYSTEM PRIVATE "${SLURM_INCLUDE_DIR}")
    target_link_libraries(spank_host PRIVATE cgreap_options ${CMAKE_DL_LIBS})
endif()

# A build for another architecture makes only the tools above, for its guest.
if(CMAKE_CROSSCOMPILING)
    return()
endif()

add_subdirectory(unit)
add_subdirectory(fuzz EXCLUDE_FROM_ALL)

# For scripts/lint. clang-tidy spends most of its time in the standard headers, so it reads the product in one piece.
file(GLOB_RECURSE product_sources CONFIGURE_DEPENDS ../common/*.cpp ../epilog/*.cpp)
add_library(whole_product OBJECT EXCLUDE_FROM_ALL ${product_sources})
target_link_libraries(whole_product PRIVATE cgreap_cli)
