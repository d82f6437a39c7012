/* The media types of a result. */
#ifndef SERVER_BASE_MEDIA_H
#define SERVER_BASE_MEDIA_H

#define MEDIA_MODEL "application/octet-stream"
#define MEDIA_TAR "application/x-tar"

#endif
