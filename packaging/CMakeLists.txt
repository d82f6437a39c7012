include(GNUInstallDirs)
find_program(GZIP gzip REQUIRED)

set(CPACK_PACKAGE_CONTACT "The onnxfuse authors <onnxfuse@packages.invalid>"
    CACHE STRING "Maintainer field of the Debian package")
string(TIMESTAMP build_date "%a, %d %b %Y %H:%M:%S +0000" UTC)

# Fills in NAME.in as NAME.gz, without a time stamp, as Debian's policy asks.
function(configure_compressed template)
  get_filename_component(name ${template} NAME_WLE)
  configure_file(${template} ${name} @ONLY)
  execute_process(COMMAND ${GZIP} -9n INPUT_FILE ${CMAKE_CURRENT_BINARY_DIR}/${name}
                  OUTPUT_FILE ${CMAKE_CURRENT_BINARY_DIR}/${name}.gz)
endfunction()
configure_compressed(onnxfuse.1.in)
configure_compressed(debian/changelog.in)

install(TARGETS onnxfuse)
install(PROGRAMS ${PROJECT_SOURCE_DIR}/scripts/onnxfuse-setup-verifier TYPE BIN)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/onnxfuse.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/config/ DESTINATION ${CMAKE_INSTALL_DATADIR}/onnxfuse)
install(FILES ${PROJECT_SOURCE_DIR}/examples/sample.onnx
        DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md
              ${PROJECT_SOURCE_DIR}/openapi.yaml TYPE DOC)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC RENAME copyright)
install(FILES NOTICE TYPE DOC)

# These lie outside the prefix or serve Debian alone, so `cmake --install` leaves them out.
set(package_only COMPONENT debian EXCLUDE_FROM_ALL)
install(FILES ${PROJECT_SOURCE_DIR}/config/onnxfuse.ini DESTINATION /etc/onnxfuse ${package_only})
install(FILES onnxfuse.service DESTINATION /lib/systemd/system ${package_only})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/changelog.gz TYPE DOC ${package_only})

set(CPACK_GENERATOR DEB)
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} onnxfuse ALL /
                                 ${PROJECT_BINARY_DIR} onnxfuse debian /)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_STRIP_FILES ON)
# Whatever the builder's umask.
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE
    GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "service and tool that fuses the operators of ONNX models")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Takes an ONNX model over HTTP or on the command line, and returns one that
computes the same function with fewer nodes. It reports a counter for each
fusion and a reason for each near miss, and never loads the weights.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "python3-venv, ca-certificates")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/debian/)
include(CPack)
