"""What any long job needs and no statistics does: safe files, progress, limits and a cluster."""
