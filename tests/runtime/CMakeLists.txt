npuvae_test(runtime SOURCES decoder_test.cpp LIBRARIES npuvae_runtime npuvae_test_support)
npuvae_test(api SOURCES api_test.cpp LIBRARIES npuvae::npuvae npuvae_meta npuvae_test_support)
add_test(NAME Abi.ExportsTheCApiAndLinksNoCompiler
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_library.sh $<TARGET_FILE:libnpuvae>
          ${PROJECT_SOURCE_DIR}/runtime/include/npuvae/npuvae.h)
if(NPUVAE_BUILD_COMPILER)
  npuvae_test(conformance
    SOURCES allocation_meter.cpp conformance_test.cpp
    LIBRARIES npuvae::npuvae npuvae_compiler npuvae_meta npuvae_test_support)
endif()
