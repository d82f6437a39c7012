// Chooses passes one by one, or by a preset.
import { h, show } from "./dom.js";
import { badge, button, check, field } from "./parts.js";

export function passPicker(catalogue, target, onChange) {
  const isUsable = (pass) => pass.usable_on.includes(target.value);
  const isDefault = (pass) => pass.default_on.includes(target.value);
  const departures = new Map(); // From the default set, so that they outlive a change of target.
  const isOn = (pass) => isUsable(pass) && (departures.get(pass.name) ?? isDefault(pass));
  const list = h("div.passes");
  const tally = h("span.muted");
  const preset = h("input", { placeholder: "O3, or simplify,attention", spellcheck: "false", oninput: refresh });
  const choose = (rule) => () => {
    departures.clear();
    if (rule) for (const pass of catalogue.passes) departures.set(pass.name, rule(pass));
    preset.value = "";
    refresh();
    onChange();
  };

  function count() {
    const { passes } = catalogue;
    tally.textContent = preset.value.trim() || `${passes.filter(isOn).length} of ${passes.filter(isUsable).length}`;
  }

  function refresh() {
    show(list, catalogue.passes.filter(isUsable).map((pass) => check(
      [pass.name, " ", pass.lossy && badge("lossy")],
      {
        value: pass.name, checked: isOn(pass), disabled: preset.value.trim() !== "",
        oninput: (event) => {
          departures.set(pass.name, event.target.checked);
          count();
        },
      },
      pass.summary)));
    count();
  }

  /** The shortest list that means this choice. */
  function value() {
    if (preset.value.trim()) return preset.value.trim();
    const chosen = catalogue.passes.filter(isOn).map((pass) => pass.name);
    const changes = catalogue.passes.filter((pass) => isOn(pass) !== isDefault(pass))
      .map((pass) => (isOn(pass) ? pass.name : `-${pass.name}`));
    if (!chosen.length) return "[]";
    return (chosen.length <= changes.length ? chosen : ["default", ...changes]).join(",");
  }

  target.addEventListener("input", refresh);
  refresh();
  const element = h("details.divided", {},
    h("summary", {}, "Passes ", tally),
    h("div.row", {}, button("small", "Default", choose(null)), button("small", "None", choose(() => false))),
    list,
    field("Preset or list", preset, `Replaces the choice above. Presets: ${catalogue.presets.map((each) => each.name).join(", ")}.`));
  return { element, value };
}
