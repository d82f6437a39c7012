#include <criterion/criterion.h>

#include "server/service/listener.h"

Test(address, ipv6_host_loses_its_brackets)
{
    struct address address;
    struct error err;
    cr_assert_eq(address_parse("[::1]:65535", &address, &err), STATUS_OK);
    cr_assert_str_eq(address.host, "::1");
    cr_assert_str_eq(address.port, "65535");
}

Test(address, needs_a_host_and_a_port)
{
    const char *wrong[] = {"", "host", "host:", ":80", "host:-1", "host:80x", "[::1]"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        struct address address;
        struct error err;
        cr_assert_eq(address_parse(wrong[i], &address, &err), STATUS_INVALID_OPTION, "%zu", i);
    }
}
