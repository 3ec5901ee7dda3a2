# These link only with Clang; see scripts/fuzz.
add_custom_target(fuzzers)
foreach(parser slurm_conf settings records proc_files slurm_output log_lines)
    add_executable(fuzz_${parser} ${parser}.cpp ../../plugin/oom_message.cpp)
    target_link_libraries(fuzz_${parser} PRIVATE cgreap_cleanup -fsanitize=fuzzer)
    add_dependencies(fuzzers fuzz_${parser})
endforeach()
