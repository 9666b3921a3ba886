add_executable(npuvae
  compile_model.cpp compile_options.cpp decoding.cpp diff.cpp disassemble.cpp html.cpp log.cpp
  main.cpp picture.cpp run.cpp trace.cpp tune.cpp
  bench/bench.cpp bench/case_result.cpp
  check/check.cpp check/check_page.cpp check/check_report.cpp check/layer_errors.cpp check/piece.cpp
  doctor/doctor.cpp doctor/ladder.cpp doctor/plain_programs.cpp doctor/self_test.cpp
  inspect/html_report.cpp inspect/inspect.cpp inspect/json_report.cpp inspect/layer_report.cpp)
target_link_libraries(npuvae PRIVATE
  npuvae_compiler npuvae_cpu npuvae_diff npuvae_reference npuvae_runtime npuvae_sim npuvae_synthetic
  npuvae_xrt CLI11::CLI11 nlohmann_json::nlohmann_json PNG::PNG spdlog::spdlog)
target_compile_definitions(npuvae PRIVATE NPUVAE_VERSION="${PROJECT_VERSION}")
# CLI11 is slow to optimise and runs once.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
