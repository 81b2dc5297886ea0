#include "base/strv.h"
#include "format/config.h"
#include "parsing.h"

static int parse(Config *config, const char *lines, Error *error) {
    CLEANUP(freep) char *text = string_format("[resources]\n%s\n", lines);
    *config = config_defaults();
    return config_parse(config, "nighd.conf", text, strlen(text), error);
}

static char *describe(const DeclaredResource *resource) {
    CLEANUP(strv_clear) Strv parts = {};
    strv_push_owned(&parts, string_format("%u", resource->stock.count));
    for (size_t i = 0; i < resource->devices.count; i++)
        strv_push_owned(
            &parts, string_format("%u:%s", resource->devices.items[i].unit, resource->devices.items[i].path));
    return strv_join(&parts, " ");
}

static void each_unit_gets_its_files(void **state) {
    static const TextCase cases[] = {
        {"gpu.devices = /a /b", "2 0:/a 1:/b"},
        {"GPU.Devices=/a,\t/b,  # two\r", "2 0:/a 1:/b"},
        {"gpu.devices = \"/a+/b , /c + /d\"", "2 0:/a 0:/b 1:/c 1:/d"},
        {"gpu.devices = /n[9-10] /m", "3 0:/n9 1:/n10 2:/m"},
        {"gpu.devices = /pci-0000:[09-10]:00.0-card", "2 0:/pci-0000:09:00.0-card 1:/pci-0000:10:00.0-card"},
        {"gpu.devices = /x /card[0-1]+/render[128-129]",
         "3 0:/x 1:/card0 2:/card1 1:/render128 2:/render129"},
        {"gpu = 1\ngpu.devices = /a /b", "1 0:/a 1:/b"},
        {"gpu.devices = /a\ngpu = 0", "0 0:/a"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(config_clear) Config config;
        Error error;
        assert_accepted(parse(&config, cases[i].text, &error), &error);
        assert_text(describe(config_find_resource(&config, "gpu")), cases[i].expected);
    }
}

static void a_refusal_names_its_cause(void **state) {
    static const TextCase cases[] = {
        {"gpu.devices =", "a file for each unit"},
        {"gpu.devices = nvidia0", "nighd.conf:2: gpu.devices: \"nvidia0\" is not an absolute path"},
        {"gpu.devices = /a +", "not an absolute path"},
        {"gpu.devices = /dev/nvidia*", "the only pattern is one range"},
        {"gpu.devices = /n[0,2]", "the only pattern"},
        {"gpu.devices = /n[3-1]", "the only pattern"},
        {"gpu.devices = /n[0-1][0-1]", "the only pattern"},
        {"gpu.devices = /n[0-99999999999999999999]", "the only pattern"},
        {"gpu.devices = /a[0-1]+/b", "names 1 file, and the path before its + names 2"},
        {"gpu.devices = /n[0-1024]", "1024 device files at most"},
        {"gpu.devices = /n[1-1024]\nfpga.devices = /f", "together can have 1024"},
        {"gpu = 3\ngpu.devices = /a /b", "gpu has 3 units, and gpu.devices names the files of only 2"},
        {"gpu.devices = /a /b\ngpu = 3", "gpu has 3 units"},
        {"gpu.device = /a", "gpu.devices"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(config_clear) Config config;
        Error error;
        assert_refused(parse(&config, cases[i].text, &error), &error, cases[i].expected);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_unit_gets_its_files),
        cmocka_unit_test(a_refusal_names_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
