"""What is kept on disk: run folders, the response cache, and the files that users bring."""
