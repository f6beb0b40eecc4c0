# Paddle Inference's C and C++ APIs. The first build of their static dependencies takes minutes, so
# they are left out of the default target; the target paddle_api makes them.

add_library(lode_paddle_api OBJECT)
lode_sources_by_folder(lode_paddle_api *.cc)
target_include_directories(lode_paddle_api PRIVATE "${PROJECT_SOURCE_DIR}" include)
target_link_libraries(lode_paddle_api PRIVATE lode_framework)
file(STRINGS ../python_api/lode/_paddle_version.py paddle_version REGEX "^PADDLE_VERSION")
string(REGEX MATCH "[0-9.]+" paddle_version "${paddle_version}")
target_compile_definitions(lode_paddle_api PRIVATE
  "LODE_PADDLE_VERSION=\"${paddle_version}\"" "LODE_OWN_VERSION=\"${PROJECT_VERSION}\"")

# The C++ API is inline, so the libraries differ only in name. Each holds all of Lode, since
# clients ship just the one that they link to.
add_custom_target(paddle_api)
foreach(library paddle_inference paddle_inference_c)
  add_library(${library} SHARED)
  add_dependencies(paddle_api ${library})
  target_link_libraries(${library} PRIVATE lode_static_dependencies
    lode_paddle_api lode_proto lode_framework lode_executor lode_ops)
  target_include_directories(${library} INTERFACE include)
  set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
  set_target_properties(${library} PROPERTIES LINK_DEPENDS "${exports}")
  target_link_options(${library} PRIVATE "LINKER:--version-script=${exports}" LINKER:-Bsymbolic-functions)
endforeach()
