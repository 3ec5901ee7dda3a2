if(SLURM_PREFIX)
    find_path(SLURM_INCLUDE_DIR slurm/spank.h PATHS "${SLURM_PREFIX}/include" NO_DEFAULT_PATH)
else()
    find_path(SLURM_INCLUDE_DIR slurm/spank.h)
endif()
if(NOT EXISTS "${SLURM_INCLUDE_DIR}/slurm/spank.h")
    message(FATAL_ERROR "slurm/spank.h was not found. Install Slurm's development package, "
                        "set -DSLURM_PREFIX=/opt/slurm, or build only the companion with -DCGREAP_PLUGIN=OFF.")
endif()

# The plugin loads only into the Slurm release whose headers it was built with, so say which that is.
file(GLOB version_headers "${SLURM_INCLUDE_DIR}/slurm/slurm.h" "${SLURM_INCLUDE_DIR}/slurm/slurm_version.h")
foreach(header ${version_headers})
    file(READ "${header}" text)
    if(text MATCHES "#define SLURM_VERSION_NUMBER +(0x[0-9a-fA-F]+)")
        math(EXPR major "${CMAKE_MATCH_1} >> 16")
        math(EXPR minor "100 + ((${CMAKE_MATCH_1} >> 8) & 255)")
        string(SUBSTRING "${minor}" 1 2 minor)
    endif()
endforeach()
set(CGREAP_SLURM_RELEASE "${major}.${minor}" CACHE INTERNAL "")
message(STATUS "Plugin for Slurm ${CGREAP_SLURM_RELEASE}, with the headers in ${SLURM_INCLUDE_DIR}")

# This is all that runs inside slurmd and slurmstepd: this folder, and these files of the engine.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
set(engine_files
    sys/clock sys/dir sys/entry sys/fd sys/host sys/program sys/sources sys/text sys/walk
    proc/cgroup_path cgroup/counters cgroup/hold slurm/stepd_socket state/claims state/record state/store)
list(TRANSFORM engine_files REPLACE ".+" "${PROJECT_SOURCE_DIR}/common/\\0.cpp")
add_library(spank_cgreap MODULE ${sources} ${engine_files})
target_include_directories(spank_cgreap PRIVATE "${PROJECT_SOURCE_DIR}")
set_target_properties(spank_cgreap PROPERTIES PREFIX "" LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
target_include_directories(spank_cgreap SYSTEM PRIVATE "${SLURM_INCLUDE_DIR}")
target_compile_definitions(spank_cgreap PRIVATE CGREAP_SLURM_RELEASE="${CGREAP_SLURM_RELEASE}")
target_link_libraries(spank_cgreap PRIVATE cgreap_options)
target_link_options(spank_cgreap PRIVATE "-Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
# Slurm binds its plugins lazily, whatever a distribution's build flags ask for.
target_link_options(spank_cgreap PRIVATE "LINKER:-z,lazy")

configure_file("${PROJECT_SOURCE_DIR}/plugstack.conf.example" plugstack.conf.example @ONLY)
install(TARGETS spank_cgreap LIBRARY DESTINATION "${CGREAP_PLUGIN_DIR}" COMPONENT plugin)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/plugstack.conf.example" DESTINATION "${CMAKE_INSTALL_DATADIR}/cgreap"
        COMPONENT plugin)
