/* These only parse. No name here is ever resolved. */
#include <criterion/criterion.h>

#include "server/net/client.h"
#include "server/net/url.h"

static bool allows(const char *pattern, const char *url)
{
    struct config config = {.allowed_origins = {1, &pattern}};
    struct error err;
    cr_assert(url_is_origin_pattern(pattern), "%s", pattern);
    return net_check_url(&config, url, &err) == STATUS_OK;
}

Test(origins, an_origin_is_scheme_host_and_port)
{
    cr_assert(allows("https://a.example", "HTTPS://user:pw@A.Example:443/m.onnx?x#y"));
    cr_assert(allows("http://a.example:80/", "http://a.example"));
    cr_assert(allows("http://[::1]:81", "http://[::1]:81/m"));
    const char *others[] = {"http://a.example/",
                            "https://a.example:444/",
                            "https://b.a.example/",
                            "https://a.example.b.example/",
                            "https://a.example@b.example/",
                            "https://b.example#@a.example/",
                            "https://a.example\\@b.example/",
                            "https://a.example/\r\nX: y",
                            "ftp://a.example/",
                            "a.example",
                            ""};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        cr_assert_not(allows("https://a.example", others[i]), "%s", others[i]);
}

Test(origins, a_wildcard_covers_subdomains_alone)
{
    cr_assert(allows("https://*.a.example", "https://cdn.a.example/m"));
    cr_assert(allows("https://*.a.example", "https://eu.cdn.a.example/m"));
    cr_assert(allows("http://*.a.example:81", "http://cdn.a.example:81/m"));
    const char *others[] = {"https://a.example/",           "https://cdna.example/",
                            "http://cdn.a.example/",        "https://cdn.a.example:81/",
                            "https://b.example/.a.example", "https://b.example%2f.a.example/"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        cr_assert_not(allows("https://*.a.example", others[i]), "%s", others[i]);
}

Test(origins, malformed_patterns_are_refused)
{
    const char *patterns[] = {"*",
                              "https://*",
                              "https://*.",
                              "https://a*.example",
                              "http://*.0.0.1",
                              "a.example",
                              "https://a.example/path",
                              "https://user@a.example",
                              "https://a.example/://*.b",
                              "ftp://a.example"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        cr_assert_not(url_is_origin_pattern(patterns[i]), "%s", patterns[i]);
}
