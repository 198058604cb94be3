"""Where pictures lie besides folders: in archives and in buckets."""
