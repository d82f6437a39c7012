# The same files go into a wheel and under a prefix. Either way the package has bin/onnxfuse, and
# that program finds the package: see server/runtime/installation.c.
if(SKBUILD)
  set(package onnxfuse)
  install(TARGETS command DESTINATION ${package}/bin)
else()
  set(package lib/onnxfuse/python/onnxfuse)
  file(CREATE_LINK ../../../../../bin/onnxfuse ${CMAKE_CURRENT_BINARY_DIR}/onnxfuse SYMBOLIC)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/onnxfuse DESTINATION ${package}/bin)
endif()
install(DIRECTORY onnxfuse/ DESTINATION ${package} FILES_MATCHING PATTERN *.py PATTERN py.typed
        PATTERN __pycache__ EXCLUDE PATTERN bin EXCLUDE)
