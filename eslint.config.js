import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: [".venv/", "build/", "out/"] },
  js.configs.recommended,
  {
    languageOptions: { globals: { ...globals.browser, PLAN: "readonly" } },
    rules: {
      eqeqeq: "error",
      "max-len": ["error", 100],
      "no-var": "error",
      "prefer-const": "error",
    },
  },
];
