"""Image and DICOM files to checked pixels. Nothing here imports torch."""
