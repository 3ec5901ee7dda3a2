# Nothing that is installed here is in force until an admin enables it.
configure_file(cgreap-health.service.in cgreap-health.service @ONLY)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/cgreap-health.service" cgreap-health.timer
        DESTINATION lib/systemd/system COMPONENT companion)
install(FILES cgreap.nhc cgreap.rules.yml cgreap.dashboard.json
        DESTINATION "${CMAKE_INSTALL_DATADIR}/cgreap" COMPONENT companion)
install(PROGRAMS outcome-mail outcome-admin-comment DESTINATION "${CMAKE_INSTALL_DATADIR}/cgreap" COMPONENT companion)
install(FILES cgreap.bash RENAME cgreap DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions"
        COMPONENT companion)

set(man "${PROJECT_SOURCE_DIR}/docs/man")
install(FILES "${man}/cgreap.8" DESTINATION "${CMAKE_INSTALL_MANDIR}/man8" COMPONENT companion)
install(FILES "${man}/cgreap.conf.5" DESTINATION "${CMAKE_INSTALL_MANDIR}/man5" COMPONENT companion)
if(CGREAP_PLUGIN)
    install(FILES "${man}/spank_cgreap.8" DESTINATION "${CMAKE_INSTALL_MANDIR}/man8" COMPONENT plugin)
endif()
