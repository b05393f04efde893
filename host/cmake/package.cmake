# What is installed, how consumers find it, and what CPack makes of it.
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/mycel)

foreach(library mycel mycel_static)
  install(TARGETS ${library} EXPORT ${library}-targets)
  install(EXPORT ${library}-targets NAMESPACE mycel:: DESTINATION ${package_dir})
endforeach()
if(MYCEL_BUILD_COMMAND)
  install(TARGETS ${installed_command})
endif()
install(DIRECTORY include/ TYPE INCLUDE)
install(DIRECTORY docs TYPE DOC)
install(FILES README.md CHANGELOG.md TYPE DOC)

write_basic_package_version_file(mycel-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES host/cmake/mycel-config.cmake host/cmake/clblast.cmake
              ${PROJECT_BINARY_DIR}/mycel-config-version.cmake DESTINATION ${package_dir})

# Relative to the file itself, so that a tarball can be unpacked anywhere.
file(RELATIVE_PATH headers_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(host/cmake/mycel.pc.in mycel.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/mycel.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ DEB)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_PACKAGE_CONTACT "The mycel project")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libs)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "ocl-icd-opencl-dev | opencl-dev")
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "pocl-opencl-icd | opencl-icd")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libclblast-dev")
  include(CPack)
endif()
