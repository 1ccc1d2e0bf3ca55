# With fetched dependencies, libopkiln gets private copies of them in opkiln/ beside it. This happens when it is linked,
# not when it is installed, so that an enclosing project can link another protobuf in its build folder too.

set(opkiln_bundled OFF)
if(OPKILN_PROVISION AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
  set(opkiln_bundled ON)
endif()

# CMake wants this called from the folder that defines the target.
function(opkiln_bundle target)
  if(NOT opkiln_bundled)
    return()
  endif()
  set(script ${PROJECT_SOURCE_DIR}/scripts/bundle.py)
  # The script sets the search path, and installing must leave it alone.
  set_target_properties(${target} PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/opkiln")
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
  add_custom_command(TARGET ${target} POST_BUILD
    COMMAND ${opkiln_python} ${script} $<TARGET_FILE:${target}> --packages ${opkiln_packages}
            --wgpu ${OPKILN_WGPU_LIBRARY} --nm ${CMAKE_NM} --licenses ${PROJECT_BINARY_DIR}/licenses
    VERBATIM)
endfunction()
