# What `cmake --install`, `cpack` and pip deliver. The wheel takes the Runtime component alone.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(summary "Compiler and runtime for image VAE decoders on the AMD Ryzen AI NPU")
set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/npuvae)

install(TARGETS libnpuvae EXPORT npuvae
  LIBRARY COMPONENT Runtime NAMELINK_COMPONENT Development
  FILE_SET HEADERS COMPONENT Development
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(NPUVAE_BUILD_COMPILER)
  # MLIR may lie outside the loader's own path.
  set_target_properties(npuvae PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS npuvae COMPONENT Runtime)
endif()
if(TARGET npuvae_onnxruntime)
  install(TARGETS npuvae_onnxruntime LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT Runtime)
endif()
install(DIRECTORY ../docs/ TYPE DOC COMPONENT Documentation)
install(FILES ../LICENSE TYPE DOC COMPONENT Documentation)

install(EXPORT npuvae NAMESPACE npuvae:: FILE npuvaeTargets.cmake
  DESTINATION ${config_folder} COMPONENT Development)
write_basic_package_version_file(npuvaeConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES npuvaeConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/npuvaeConfigVersion.cmake
  DESTINATION ${config_folder} COMPONENT Development)

file(RELATIVE_PATH includes_from_pkgconfig
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(npuvae.pc.in npuvae.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/npuvae.pc
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT Development)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The npuvae project")
  set(CPACK_PACKAGE_DESCRIPTION_SUMMARY ${summary})
  set(CPACK_PACKAGE_DESCRIPTION "Decodes latents to pictures on the NPU, its simulator or the CPU.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  # dpkg-shlibdeps can miss this one, which it finds through a link that llvm-22-dev owns.
  if(NPUVAE_BUILD_COMPILER)
    set(CPACK_DEBIAN_PACKAGE_DEPENDS libllvm22)
    # For setup-npu.
    set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "python3-venv")
  endif()
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
  include(CPack)
endif()
