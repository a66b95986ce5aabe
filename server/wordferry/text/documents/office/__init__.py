"""The formats that are zips of XML: DOCX, PPTX, XLSX, ODT and EPUB."""
