# Adds sources to `target` as part of one translation unit, which is named after `folder`.
# Parsing headers is most of the cost of a small file, for the compiler and for clang-tidy alike.
function(lode_sources_as_unit target folder)
  cmake_path(RELATIVE_PATH folder BASE_DIRECTORY "${PROJECT_SOURCE_DIR}")
  string(MAKE_C_IDENTIFIER "${folder}" group)
  set_source_files_properties(${ARGN} PROPERTIES UNITY_GROUP "${group}")
  target_sources(${target} PRIVATE ${ARGN})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
endfunction()

# Adds the sources that match some patterns, with a translation unit for each folder.
function(lode_sources_by_folder target)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    lode_sources_as_unit(${target} "${folder}" "${source}")
  endforeach()
endfunction()

# Makes the current folder the layer lode_<name>. Its include path holds only a link to that folder,
# so including a layer that it does not link to fails to compile.
function(lode_layer name)
  set(view "${PROJECT_BINARY_DIR}/layers/${name}")
  file(MAKE_DIRECTORY "${view}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}" "${view}/${name}" SYMBOLIC)
  add_library(lode_${name} OBJECT)
  target_include_directories(lode_${name} PUBLIC "${view}")
endfunction()
