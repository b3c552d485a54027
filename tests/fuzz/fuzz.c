#include "fuzz.h"

#include "plan/plan.h"

const struct plan *fuzz_plan(const weir_api *api) {
    struct problem problem;
    log_configure(LOG_ERROR, NULL);
    struct plan *plan = plan_load(&(struct plan_request){api, "pipeline.conf"}, &problem);
    if (!plan)
        log_line(LOG_ERROR, "%s", problem.text);
    REQUIRE(plan);
    return plan;
}

void fuzz_write_file(const char *path, weir_text contents) {
    FILE *file = fopen(path, "wb");
    REQUIRE(file && fwrite(contents.data, 1, contents.size, file) == contents.size);
    REQUIRE(fclose(file) == 0);
}
