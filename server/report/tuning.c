#include "server/report/tuning.h"

#include "server/base/json_build.h"
#include "server/base/text.h"

const json_t *tuning_chosen(const json_t *tuning)
{
    const json_t *candidates = json_object_get(tuning, "candidates");
    for (size_t i = 0; i < json_array_size(candidates); i++) {
        if (json_is_true(json_object_get(json_array_get(candidates, i), "chosen")))
            return json_array_get(candidates, i);
    }
    return NULL;
}

json_t *tuning_sites_to_json(const struct report *report)
{
    json_t *sites = json_array();
    for (size_t i = 0; i < report->site_count; i++) {
        const struct site_report *site = &report->sites[i];
        sites = with_item(sites,
                          json_pack("{so so ss ss}", "node", text_to_json(site->node), "weight",
                                    site->weight ? text_to_json(site->weight) : json_null(), "kind",
                                    site->kind, "precision", precision_name(site->precision)));
    }
    return sites;
}
