"""The actions that find and read code. They change no file."""
