find_package(fmt 7 REQUIRED)

if(SLURM_PREFIX)
    set(slurm_conf "${SLURM_PREFIX}/etc/slurm.conf")
    set(slurm_bin_dir "${SLURM_PREFIX}/bin")
else()
    set(slurm_conf /etc/slurm/slurm.conf)
    set(slurm_bin_dir /usr/bin)
endif()

add_library(cgreap_options INTERFACE)
target_link_libraries(cgreap_options INTERFACE fmt::fmt-header-only)
target_compile_definitions(cgreap_options INTERFACE
    # Without this fmt links in the C++ locales, and every srun would set them up.
    "FMT_STATIC_THOUSANDS_SEPARATOR=','"
    CGREAP_VERSION="${PROJECT_VERSION}"
    CGREAP_EPILOG="${CMAKE_INSTALL_FULL_SBINDIR}/cgreap-epilog"
    CGREAP_PLUGIN_PATH="${CGREAP_PLUGIN_PATH}"
    CGREAP_SLURM_CONF="${slurm_conf}"
    CGREAP_SLURM_BIN_DIR="${slurm_bin_dir}")

# Each folder is a layer and a library, which may use only the layers that are named after it.
function(add_layer folder)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    list(TRANSFORM ARGN PREPEND cgreap_)
    add_library(cgreap_${folder} STATIC ${sources})
    target_link_libraries(cgreap_${folder} PUBLIC ${ARGN})
    publish_headers(cgreap_${folder} common/${folder})
endfunction()

add_layer(sys options)
add_layer(proc sys)

add_layer(cgroup proc)
add_layer(slurm proc)
add_layer(state proc)

add_layer(settings cgroup slurm state)
add_layer(job settings)

# The features stand side by side.
set(features cache checks drain leftovers memory report)
foreach(feature ${features})
    add_layer(${feature} job)
endforeach()

add_layer(cleanup ${features})

target_link_libraries(cgreap_cgroup PUBLIC pthread)
# The archive comes first, so that the companion still works when it is copied alone.
find_library(LIBCGROUP_LIBRARY NAMES libcgroup.a cgroup)
if(CGREAP_LIBCGROUP AND LIBCGROUP_LIBRARY AND NOT CGREAP_STATIC)
    target_link_libraries(cgreap_cgroup PRIVATE "${LIBCGROUP_LIBRARY}")
    target_compile_definitions(cgreap_cgroup PUBLIC CGREAP_HAS_LIBCGROUP)
    # From 3.1 on the archive names libsystemd, though nothing that cgreap calls needs it.
    find_library(LIBSYSTEMD_LIBRARY NAMES systemd libsystemd.so.0)
    if(LIBSYSTEMD_LIBRARY)
        target_link_libraries(cgreap_cgroup PRIVATE "${LIBSYSTEMD_LIBRARY}")
    endif()
endif()
