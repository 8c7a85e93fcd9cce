"""What every layer needs of the machine: devices, processes, files, seeds and the terminal."""
