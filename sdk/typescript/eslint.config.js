import js from "@eslint/js";
import ts from "typescript-eslint";

// ci.sh runs this from the root of a copy of the repository.
export default ts.config(js.configs.recommended, {
  files: ["**/*.ts", "**/*.mts"],
  extends: [ts.configs.strictTypeChecked],
  languageOptions: { parserOptions: { project: ["tsconfig.json", "test/tsconfig.json"], tsconfigRootDir: import.meta.dirname } },
  rules: {
    "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
    "@typescript-eslint/no-confusing-void-expression": ["error", { ignoreArrowShorthand: true }],
    "@typescript-eslint/no-floating-promises": [
      "error",
      { allowForKnownSafeCalls: [{ from: "package", package: "node:test", name: ["test", "describe"] }] },
    ],
    // A scripted tool is async to fit its interface.
    "@typescript-eslint/require-await": "off",
  },
});
