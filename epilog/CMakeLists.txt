find_package(nlohmann_json 3 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS commands/*.cpp render/*.cpp)
add_library(cgreap_cli STATIC job_report.cpp node_check.cpp options.cpp ${sources})
target_link_libraries(cgreap_cli PUBLIC cgreap_cleanup nlohmann_json::nlohmann_json)
publish_headers(cgreap_cli epilog)

add_executable(cgreap main.cpp)
target_link_libraries(cgreap PRIVATE cgreap_cli)
if(CGREAP_STATIC)
    # Before glibc 2.34, std::async needs parts of libpthread that the linker would leave out.
    target_link_options(cgreap PRIVATE -static "LINKER:--whole-archive,-lpthread,--no-whole-archive")
endif()
install(TARGETS cgreap RUNTIME DESTINATION "${CMAKE_INSTALL_SBINDIR}" COMPONENT companion)

# Slurm passes no arguments to these, so the name selects what the binary does.
foreach(link cgreap-prolog cgreap-epilog cgreap-health cgreap-unkillable)
    add_custom_command(TARGET cgreap POST_BUILD
                       COMMAND "${CMAKE_COMMAND}" -E create_symlink cgreap "${PROJECT_BINARY_DIR}/${link}")
    install(FILES "${PROJECT_BINARY_DIR}/${link}" DESTINATION "${CMAKE_INSTALL_SBINDIR}" COMPONENT companion)
endforeach()
