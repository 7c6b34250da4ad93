"""The physics engines behind one protocol. `engines` lists them, and `factory` makes one."""
