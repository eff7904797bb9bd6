# Every path is relative to this file, so the installed tree can be moved.
get_filename_component(_kiln_lib "${CMAKE_CURRENT_LIST_DIR}/../.." REALPATH)
get_filename_component(_kiln_include "${_kiln_lib}/${_kiln_include}" ABSOLUTE)

if(NOT TARGET kiln::kiln)
  add_library(kiln::kiln SHARED IMPORTED)
  set_target_properties(kiln::kiln PROPERTIES
    IMPORTED_LOCATION "${_kiln_lib}/${_kiln_soname}"
    IMPORTED_SONAME "${_kiln_soname}"
    INTERFACE_INCLUDE_DIRECTORIES "${_kiln_include}")
  add_library(kiln::static STATIC IMPORTED)
  set_target_properties(kiln::static PROPERTIES
    IMPORTED_LOCATION "${_kiln_lib}/libkiln.a"
    INTERFACE_INCLUDE_DIRECTORIES "${_kiln_include}"
    INTERFACE_LINK_LIBRARIES "pthread;${CMAKE_DL_LIBS}")
endif()

unset(_kiln_lib)
unset(_kiln_include)
unset(_kiln_soname)
