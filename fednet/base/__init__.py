"""What every other part stands on: errors, options, files, devices and progress."""
