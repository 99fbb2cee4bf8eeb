"""Language-specific rules: language detection, formality and inflection."""
