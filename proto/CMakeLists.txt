function(lode_proto_library target name)
  set(out "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  file(MAKE_DIRECTORY "${out}")
  add_library(${target} OBJECT)
  foreach(file ${name} ${ARGN})
    add_custom_command(
      OUTPUT "${out}/proto/${file}.pb.cc" "${out}/proto/${file}.pb.h"
      COMMAND protobuf::protoc "--cpp_out=${out}" "proto/${file}.proto"
      WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
      DEPENDS "${file}.proto")
    target_sources(${target} PRIVATE "${out}/proto/${file}.pb.cc")
  endforeach()
  target_include_directories(${target} SYSTEM PUBLIC "${out}")
  target_link_libraries(${target} PUBLIC protobuf::libprotobuf)
endfunction()

lode_proto_library(lode_proto program checkpoint)
lode_proto_library(lode_schema_proto op_schema)
target_compile_options(lode_schema_proto PRIVATE -O0)
