#include <criterion/criterion.h>

#include "server/queue/callback_message.h"

Test(callback_message, signs_with_the_decoded_secret)
{
    struct callback_key key;
    struct error err;
    char signature[CALLBACK_SIGNATURE_SIZE];
    cr_assert_not(callback_key_parse("whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYX", &key, &err));
    cr_assert_not(callback_sign(&key, "job_1", 1700000000, "{\"a\": 1}", signature, &err));
    cr_assert_str_eq(signature, "v1,RERVfP/v+89IA0p/R0ODRtbqoUFN5V96hGTEaUlCvUE=");
}

Test(callback_message, refuses_other_secrets)
{
    const char *secrets[] = {"", "whsec_", "whsec_AAECAwQF", "AAECAwQFBgcICQoLDA0ODxAREhMUFRYX",
                             "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRY!"};
    struct callback_key key;
    struct error err;
    for (size_t i = 0; i < COUNT_OF(secrets); i++)
        cr_assert_eq(callback_key_parse(secrets[i], &key, &err), STATUS_INVALID_OPTION);
}
