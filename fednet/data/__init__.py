"""Reading images, scanning folders and lists, benchmark protocols and downloads."""
