find_package(fmt 7 REQUIRED)

if(CGREAP_LIBCGROUP)
    find_path(LIBCGROUP_INCLUDE_DIR libcgroup.h)
    # The archive first, so that the companion needs no library on the node that it is copied to.
    find_library(LIBCGROUP_LIBRARY NAMES libcgroup.a cgroup)
endif()
if(CGREAP_LIBCGROUP AND LIBCGROUP_INCLUDE_DIR AND LIBCGROUP_LIBRARY)
    set(has_libcgroup 1)
    message(STATUS "cgroup v1 and v2, with ${LIBCGROUP_LIBRARY}")
else()
    set(has_libcgroup 0)
    message(STATUS "cgroup v2 only: v1 needs libcgroup")
endif()

if(SLURM_PREFIX)
    set(slurm_conf "${SLURM_PREFIX}/etc/slurm.conf")
    set(slurm_bin_dir "${SLURM_PREFIX}/bin")
else()
    set(slurm_conf /etc/slurm/slurm.conf)
    set(slurm_bin_dir /usr/bin)
endif()

# The folders are layers, lowest first. Each includes only those before it.
set(sources)
foreach(layer base sys proc slurm cgroup settings state record reap explain)
    file(GLOB layer_sources CONFIGURE_DEPENDS ${layer}/*.cpp)
    list(APPEND sources ${layer_sources})
    set_source_files_properties(${layer_sources} PROPERTIES UNITY_GROUP ${layer})
endforeach()
# Apart from the rest of their layer, so that the plugin does not link libcgroup.
set_source_files_properties(cgroup/layout.cpp cgroup/open_tree.cpp cgroup/v1.cpp cgroup/v1_mounts.cpp cgroup/v2.cpp
                            PROPERTIES UNITY_GROUP layouts)

add_library(cgreap_common STATIC ${sources})
target_include_directories(cgreap_common PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(cgreap_common PUBLIC fmt::fmt-header-only)
target_compile_definitions(cgreap_common PUBLIC
    # Without this fmt links in the C++ locales, and every srun would set them up.
    "FMT_STATIC_THOUSANDS_SEPARATOR=','"
    CGREAP_VERSION="${PROJECT_VERSION}"
    CGREAP_EPILOG="${CMAKE_INSTALL_FULL_SBINDIR}/cgreap-epilog"
    CGREAP_PLUGIN_PATH="${CGREAP_PLUGIN_PATH}"
    CGREAP_SLURM_CONF="${slurm_conf}"
    CGREAP_SLURM_BIN_DIR="${slurm_bin_dir}"
    CGREAP_HAS_LIBCGROUP=${has_libcgroup})
set_target_properties(cgreap_common PROPERTIES UNITY_BUILD_MODE GROUP)
if(has_libcgroup)
    target_include_directories(cgreap_common SYSTEM PRIVATE "${LIBCGROUP_INCLUDE_DIR}")
    target_link_libraries(cgreap_common PRIVATE "${LIBCGROUP_LIBRARY}" pthread)
    # From 3.1 on the archive names libsystemd, though nothing that cgreap calls needs it.
    find_library(LIBSYSTEMD_LIBRARY NAMES systemd libsystemd.so.0)
    if(LIBSYSTEMD_LIBRARY)
        target_link_libraries(cgreap_common PRIVATE "${LIBSYSTEMD_LIBRARY}")
    endif()
endif()
