pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)

add_custom_command(
  OUTPUT onnx.pb-c.c onnx.pb-c.h
  COMMAND ${PROTOC_C} --proto_path=${CMAKE_CURRENT_SOURCE_DIR} --c_out=. onnx.proto
  DEPENDS onnx.proto)

add_library(proto STATIC onnx.pb-c.c)
target_include_directories(proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(proto PUBLIC PkgConfig::PROTOBUF_C)
