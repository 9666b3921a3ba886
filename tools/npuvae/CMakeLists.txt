add_executable(npuvae
  bench.cpp cache.cpp check.cpp check_against_sim.cpp compile_model.cpp compile_options.cpp
  decode_encode.cpp decoding.cpp describe.cpp diff.cpp disassemble.cpp doctor.cpp input_steps.cpp
  inspect.cpp main.cpp model_file.cpp output_files.cpp output_writer.cpp port_arguments.cpp run.cpp
  setup_npu.cpp tune.cpp)
target_link_libraries(npuvae PRIVATE
  npuvae_bench npuvae_check npuvae_checkpoint npuvae_cpu npuvae_diff npuvae_doctor npuvae_inspect
  npuvae_installation npuvae_renewal npuvae_vae npuvae_xrt CLI11::CLI11)
target_compile_options(npuvae PRIVATE ${NPUVAE_LIGHT_OPTIMIZATION})
target_compile_definitions(npuvae PRIVATE NPUVAE_VERSION="${PROJECT_VERSION}")
# CLI11 is slow to optimise and runs once.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
