function(lode_proto_library target name)
  set(out "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  file(MAKE_DIRECTORY "${out}")
  add_custom_command(
    OUTPUT "${out}/proto/${name}.pb.cc" "${out}/proto/${name}.pb.h"
    COMMAND protobuf::protoc "--cpp_out=${out}" "proto/${name}.proto"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    DEPENDS "${name}.proto")
  add_library(${target} OBJECT "${out}/proto/${name}.pb.cc")
  target_include_directories(${target} SYSTEM PUBLIC "${out}")
  target_link_libraries(${target} PUBLIC protobuf::libprotobuf)
endfunction()

lode_proto_library(lode_proto program)
lode_proto_library(lode_schema_proto op_schema)
target_compile_options(lode_schema_proto PRIVATE -O0)
