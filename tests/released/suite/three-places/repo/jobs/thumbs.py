SMALL = "dall-e-2"
SIZE = 256
LARGE = "dall-e-2"
