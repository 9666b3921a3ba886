# Each report is a library, so that tests and other programs can make it without the command line.
npuvae_library(tool_common
  SOURCES common/clip_reader.cpp common/clip_writer.cpp common/exif.cpp common/html.cpp
          common/log.cpp common/numbered_files.cpp common/picture.cpp common/picture_reader.cpp
  PUBLIC npuvae_meta
  PRIVATE JPEG::JPEG PNG::PNG spdlog::spdlog)

npuvae_library(bench
  SOURCES bench/case_result.cpp
  PRIVATE npuvae_compiler npuvae_cpu npuvae_sim)

npuvae_library(check
  SOURCES check/check_page.cpp check/check_report.cpp check/error_sample.cpp check/excerpt.cpp
          check/fidelity.cpp check/job_comparison.cpp check/layer_errors.cpp check/lone_job.cpp
          check/precision_search.cpp check/tensor_judgement.cpp check/tensor_values.cpp
  PUBLIC npuvae_compiler npuvae_sim npuvae_tool_common npuvae_xrt
  PRIVATE npuvae_cpu npuvae_host_image npuvae_reference)

npuvae_library(doctor
  SOURCES doctor/kernel_trials.cpp doctor/ladder.cpp doctor/plain_programs.cpp
          doctor/queues_rung.cpp doctor/self_test.cpp doctor/timings.cpp
  PUBLIC npuvae_runtime
  PRIVATE npuvae_compiler npuvae_cpu npuvae_reference npuvae_sim npuvae_synthetic npuvae_xrt)

npuvae_library(inspect
  SOURCES inspect/html_report.cpp inspect/json_report.cpp inspect/layer_report.cpp
          inspect/text_report.cpp inspect/trace.cpp
  PUBLIC npuvae_sim npuvae_tool_common
  PRIVATE npuvae_renewal)
target_compile_options(npuvae_inspect PRIVATE ${NPUVAE_LIGHT_OPTIMIZATION})

add_subdirectory(npuvae-opt)
add_subdirectory(npuvae)
