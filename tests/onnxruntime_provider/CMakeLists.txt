# test_provider.py runs this.
if(TARGET npuvae_onnxruntime)
  add_executable(onnxruntime_session session.cpp)
  target_link_libraries(onnxruntime_session PRIVATE npuvae_onnxruntime_headers ${CMAKE_DL_LIBS})
  target_compile_options(onnxruntime_session PRIVATE -O0)
endif()
