#include "runtime/cpu/jobs.h"

namespace npuvae::cpu {

Job makeJob(const GatherStage &stage, const Addresses &addresses, int /*threads*/) {
  return {.tasks = stage.gather.rows.size(),
          .cost = kCostPerValue * stage.result.rows * stage.result.channels,
          .run = [&stage, &addresses, rows = stage.gather.rows.indices(),
                  columns = stage.gather.columns.indices()](int64_t row, float *) {
            Bf16 *to = addresses.row(stage.result, row * std::ssize(columns));
            for (const int64_t column : columns)
              to = std::copy_n(addresses.row(stage.input, rows[row] * stage.inputWidth + column),
                               stage.input.stride(), to);
          }};
}

} // namespace npuvae::cpu
