// Light or dark: the system's choice, until the user makes another.

export function setUpTheme(button) {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const other = () => (root.dataset.theme === "dark" ? "light" : "dark");
  const apply = () => {
    root.dataset.theme = localStorage.getItem("onnxfuse-theme") ?? (system.matches ? "dark" : "light");
    button.textContent = other() === "dark" ? "Dark theme" : "Light theme";
    dispatchEvent(new Event("themechange"));
  };
  button.addEventListener("click", () => {
    localStorage.setItem("onnxfuse-theme", other());
    apply();
  });
  system.addEventListener("change", apply);
  apply();
}
