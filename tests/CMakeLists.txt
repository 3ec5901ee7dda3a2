# What jobs and faults in the kernel and node tests are made of.
add_executable(workload tools/workload.cpp tools/fuse_stall.cpp)
target_link_libraries(workload PRIVATE cgreap_sys pthread ${CMAKE_DL_LIBS})

add_subdirectory(unit)
add_subdirectory(fuzz EXCLUDE_FROM_ALL)
