"""A detector judged as a binary classifier of images: is there anything on it?"""
