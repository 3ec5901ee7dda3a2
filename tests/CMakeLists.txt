# What jobs and faults in the kernel and node tests are made of.
add_executable(workload tools/workload.cpp tools/fuse_stall.cpp)
target_link_libraries(workload PRIVATE cgreap_sys pthread rt ${CMAKE_DL_LIBS})

if(CGREAP_PLUGIN)
    add_executable(spank_host tools/spank_host.cpp)
    set_target_properties(spank_host PROPERTIES ENABLE_EXPORTS ON)
    target_include_directories(spank_host SYSTEM PRIVATE "${SLURM_INCLUDE_DIR}")
    target_link_libraries(spank_host PRIVATE cgreap_options ${CMAKE_DL_LIBS})
endif()

add_subdirectory(unit)
add_subdirectory(fuzz EXCLUDE_FROM_ALL)
