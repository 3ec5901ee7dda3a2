# What jobs and faults in the kernel and node tests are made of.
add_executable(workload tools/workload.cpp tools/fuse_stall.cpp)
target_link_libraries(workload PRIVATE cgreap_common pthread)

add_subdirectory(unit EXCLUDE_FROM_ALL)
