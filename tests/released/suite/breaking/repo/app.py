MODEL = "dall-e-2"
