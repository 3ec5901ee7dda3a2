find_package(fmt 7 REQUIRED)

if(SLURM_PREFIX)
    set(slurm_conf "${SLURM_PREFIX}/etc/slurm.conf")
    set(slurm_bin_dir "${SLURM_PREFIX}/bin")
else()
    set(slurm_conf /etc/slurm/slurm.conf)
    set(slurm_bin_dir /usr/bin)
endif()

add_library(cgreap_options INTERFACE)
target_include_directories(cgreap_options INTERFACE "${PROJECT_SOURCE_DIR}")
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
endfunction()

add_layer(base options)
add_layer(sys base)
add_layer(proc sys)
add_layer(slurm proc)
add_layer(cgroup slurm)
target_link_libraries(cgreap_cgroup PUBLIC pthread)
add_layer(settings cgroup)
add_layer(state cgroup)
# The plugin ends here.
add_layer(record settings state)
add_layer(layout cgroup)
add_layer(jobs layout settings state)
add_layer(leftovers settings state)
add_layer(reap jobs leftovers)
add_layer(explain reap)
