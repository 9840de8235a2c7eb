model: gpt-4.5-preview
fallback: gpt-4.5-preview
