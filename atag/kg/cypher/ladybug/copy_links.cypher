COPY <Type> FROM $rows (from = '<Source>', to = '<Target>')
