"""Small images, and the images in a model's request."""

import base64
import io

from PIL import Image


def square(number, size=(8, 8)):
    """Its colour tells its number."""
    return Image.new("RGB", size, (number, 0, 0))


def encoded(image, form="PNG", **settings):
    image.save(saved := io.BytesIO(), form, **settings)
    return saved.getvalue()


def opened(url):
    return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))


def numbers_in(messages):
    """Of the squares that these messages show."""
    parts = [part for each in messages if isinstance(each["content"], list) for part in each["content"]]
    return [opened(part["image_url"]["url"]).getpixel((0, 0))[0] for part in parts if part["type"] == "image_url"]
