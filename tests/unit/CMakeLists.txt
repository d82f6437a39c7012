pkg_check_modules(CRITERION IMPORTED_TARGET criterion)
file(GLOB sources CONFIGURE_DEPENDS *.c)
if(NOT CRITERION_FOUND OR NOT sources)
  message(STATUS "The unit tests are not built; they need criterion")
  return()
endif()

add_executable(unit_tests ${sources})
target_link_libraries(unit_tests PRIVATE optimizer server_lib PkgConfig::CRITERION)
