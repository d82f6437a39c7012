#include "server/access/tls.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <gnutls/gnutls.h>

#include "server/base/files.h"

#define PEM_SIZE_MAX ((size_t)256 << 10)

static enum status read_pem(const char *path, char **text, struct error *err)
{
    *text = calloc(PEM_SIZE_MAX + 1, 1);
    if (!*text)
        return error_no_memory(err);
    FILE *file = fopen(path, "re");
    if (!file)
        return file_error(err, "read", path);
    enum status status = STATUS_OK;
    if (fread(*text, 1, PEM_SIZE_MAX, file) == PEM_SIZE_MAX)
        status = error_set(err, STATUS_INVALID_OPTION, "%.250s is too large for a PEM file", path);
    else if (ferror(file))
        status = file_error(err, "read", path);
    fclose(file);
    return status;
}

static gnutls_datum_t to_datum(char *text)
{
    return (gnutls_datum_t){(unsigned char *)text, (unsigned)strlen(text)};
}

/* libmicrohttpd would refuse the same pair, but without saying why. */
static enum status check_pair(const struct tls *tls, const struct config *config, struct error *err)
{
    gnutls_certificate_credentials_t credentials;
    if (gnutls_certificate_allocate_credentials(&credentials) < 0)
        return error_no_memory(err);
    gnutls_datum_t certificate = to_datum(tls->certificate);
    gnutls_datum_t key = to_datum(tls->key);
    int outcome =
        gnutls_certificate_set_x509_key_mem(credentials, &certificate, &key, GNUTLS_X509_FMT_PEM);
    gnutls_certificate_free_credentials(credentials);
    if (outcome >= 0)
        return STATUS_OK;
    return error_set(err, STATUS_INVALID_OPTION,
                     "cannot use the certificate %.150s with the key %.150s: %s",
                     config->tls_cert_file, config->tls_key_file, gnutls_strerror(outcome));
}

enum status tls_init(struct tls *tls, const struct config *config, struct error *err)
{
    *tls = (struct tls){0};
    if (!config->tls_cert_file && !config->tls_key_file)
        return STATUS_OK;
    if (!config->tls_cert_file || !config->tls_key_file)
        return error_set(err, STATUS_INVALID_OPTION,
                         "TLS needs both tls_cert_file and tls_key_file");
    if (read_pem(config->tls_cert_file, &tls->certificate, err) ||
        read_pem(config->tls_key_file, &tls->key, err))
        return err->status;
    return check_pair(tls, config, err);
}

void tls_fini(struct tls *tls)
{
    free(tls->certificate);
    free(tls->key);
    *tls = (struct tls){0};
}
